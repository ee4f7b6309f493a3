# PACKAGE is xtc for the shared library, or xtc-static.
PACKAGE = xtc
CPPFLAGS += $(shell pkg-config --cflags $(PACKAGE))
LDLIBS += $(shell pkg-config --libs $(PACKAGE))
LDFLAGS += -Wl,-rpath,$(shell pkg-config --variable=libdir $(PACKAGE))

all: app app_cxx

app: app.c

app_cxx: app.cc
	$(LINK.cc) $< $(LDLIBS) -o $@
