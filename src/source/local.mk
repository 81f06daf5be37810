libescrow_a_SOURCES += \
	src/source/file.c src/source/file.h \
	src/source/kafka.c src/source/kafka.h \
	src/source/kafka_client.c src/source/kafka_client.h \
	src/source/kafka_commit.c src/source/kafka_commit.h \
	src/source/kafka_group.c src/source/kafka_group.h \
	src/source/reader.c src/source/reader.h \
	src/source/source.c src/source/source.h
