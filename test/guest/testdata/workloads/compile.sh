# Compiles four generated files side by side.
awk 'BEGIN { for (i = 0; i < 2000; i++) printf "int f%d(int *p, int n) { int s = %d; while (n--) s = s * 31 + p[n]; return s; }\n", i, i }' >unit.c
printf 'all: 1.o 2.o 3.o 4.o\n1.o 2.o 3.o 4.o: unit.c\n\tgcc -g -fdebug-prefix-map=$(CURDIR)=. -c -o $@ $<\n' >Makefile
make -s -j4 && echo "ok: the build, $(cat ./*.o | cksum)"
