from lazybag.cli.app import main

main()
