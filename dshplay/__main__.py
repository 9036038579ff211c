from dshplay.cli import main

main()
