from kernspec.cli import main

main()
