from lsmkv._cli import main

main()
