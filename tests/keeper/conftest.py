from support.bench import benches

__all__ = ["benches"]
