libescrow_a_SOURCES += \
	src/source/file.c \
	src/source/joiner.c src/source/joiner.h \
	src/source/kafka/admin.c src/source/kafka/admin.h \
	src/source/kafka/check.c \
	src/source/kafka/client.c src/source/kafka/client.h \
	src/source/kafka/fetch.c src/source/kafka/fetch.h \
	src/source/kafka/commit.c src/source/kafka/commit.h \
	src/source/kafka/group.c src/source/kafka/group.h \
	src/source/kafka/kafka.c src/source/kafka/kafka.h \
	src/source/kafka/producer.c src/source/kafka/producer.h \
	src/source/kafka/reader.c \
	src/source/lines.c src/source/lines.h \
	src/source/reader.c src/source/reader.h \
	src/source/source.c src/source/source.h
