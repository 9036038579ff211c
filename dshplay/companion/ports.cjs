// Loaded before all else in a trial boot. The live harness holds its plugins' fixed ports, so their copies get free ones.
const { Server } = require("node:net");

const { emit } = Server.prototype;
const ours = new Set(); // two plugins that want one port must still clash

Server.prototype.emit = function (event, ...args) {
  const [error] = args;
  if (event === "listening") ours.add(this.address()?.port ?? this.address());
  if (event === "error" && error?.code === "EADDRINUSE") {
    const wanted = error.port > 0 ? error.port : error.address;
    if (!ours.has(wanted)) {
      ours.add(wanted);
      this.listen(0, "127.0.0.1");
      return true;
    }
  }
  return emit.call(this, event, ...args);
};
