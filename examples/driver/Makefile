# SPDX-License-Identifier: BSD-3-Clause

# Builds the plug-in against an installed Weft. Copy this directory anywhere and run make.

CFLAGS ?= -O2 -g -Wall -Wextra

weft_unix.so: unix_driver.c
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -fPIC -o $@ $< $$(pkg-config --cflags --libs libweft)

.PHONY: clean
clean:
	$(RM) weft_unix.so
