from teammates.cli import main

main()
