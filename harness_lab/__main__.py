from harness_lab.cli.app import main

main()
