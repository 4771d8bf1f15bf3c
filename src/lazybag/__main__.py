from lazybag.cli.app import start

start()
