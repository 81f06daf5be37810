libescrow_a_SOURCES += \
	src/outcome/counts.c src/outcome/counts.h \
	src/outcome/doubt.c src/outcome/doubt.h \
	src/outcome/fields.c src/outcome/fields.h \
	src/outcome/held.c src/outcome/held.h \
	src/outcome/progress.c src/outcome/progress.h \
	src/outcome/recorder.c src/outcome/recorder.h \
	src/outcome/scope.c src/outcome/scope.h \
	src/outcome/truncates.c src/outcome/truncates.h
