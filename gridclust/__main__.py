from gridclust.cli import main

main()
