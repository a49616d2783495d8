from shapes_app.cli import main

main()
