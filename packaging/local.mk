# What `make install` adds to the program and its plugins, and the files of the Debian package.
escrow_SOURCES += src/cli/describe.c src/cli/describe.h

FILL_IN = sed -e 's|[@]bindir@|$(bindir)|g' -e 's|[@]configdir@|$(configdir)|g' \
	-e 's|[@]docdir@|$(docdir)|g' -e 's|[@]plugindir@|$(plugindir)|g' -e 's|[@]VERSION@|$(VERSION)|g'

nodist_man1_MANS = packaging/escrow.1
packaging/escrow.1: packaging/escrow.1.in escrow$(EXEEXT) Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && ./escrow$(EXEEXT) --roff >$@.tmp && \
		$(FILL_IN) -e '/^\.SH COMMANDS$$/r $@.tmp' $(srcdir)/packaging/escrow.1.in >$@ && rm $@.tmp

# systemd looks in lib/, whatever $(libdir) is.
unitdir = $(prefix)/lib/systemd/system
unit_DATA = packaging/escrow.service
packaging/escrow.service: packaging/escrow.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(FILL_IN) $(srcdir)/packaging/escrow.service.in >$@

sysusersdir = $(prefix)/lib/sysusers.d
dist_sysusers_DATA = packaging/sysusers/escrow.conf

bashdir = $(datadir)/bash-completion/completions
dist_bash_DATA = packaging/bash/escrow
zshdir = $(datadir)/zsh/site-functions
dist_zsh_DATA = packaging/zsh/_escrow

nobase_doc_DATA = README.md CHANGELOG.md $(wildcard $(srcdir)/docs/*.* $(srcdir)/examples/*/*)

# A config that the operator has edited is neither replaced nor removed.
configdir = $(sysconfdir)/escrow
AM_CPPFLAGS += -DESCROW_SERVICE_CONFIG='"$(configdir)/escrow.lua"'
CONFIG_EXAMPLES = escrow.lua rules.lua

install-data-local:
	test -d "$(DESTDIR)$(configdir)" || $(INSTALL) -d "$(DESTDIR)$(configdir)"
	for file in $(CONFIG_EXAMPLES); do \
		test -e "$(DESTDIR)$(configdir)/$$file" || \
		$(INSTALL_DATA) $(srcdir)/examples/service/$$file "$(DESTDIR)$(configdir)" || exit; \
	done

uninstall-local:
	for file in $(CONFIG_EXAMPLES); do \
		! cmp -s $(srcdir)/examples/service/$$file "$(DESTDIR)$(configdir)/$$file" || \
		rm "$(DESTDIR)$(configdir)/$$file" || exit; \
	done

CLEANFILES += packaging/escrow.1 packaging/escrow.service
EXTRA_DIST += packaging/escrow.1.in packaging/escrow.service.in \
	debian/changelog debian/control debian/copyright debian/escrow.postinst debian/rules \
	debian/source/format
