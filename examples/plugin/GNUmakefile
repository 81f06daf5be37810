CFLAGS = -O2 -Wall -Wextra

mask.so: mask.c
	$(CC) $(CFLAGS) $$(pkg-config --cflags escrow) -shared -fPIC -fvisibility=hidden -o $@ $<
