"""Protobuf messages, compiled by protoc and written by Google's Python library."""
import pathlib
import subprocess
import tempfile

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory


def compiled(files):
    """`files` maps names to .proto texts. Returns a function from a message's name to its class."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            path = pathlib.Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        subprocess.run(["protoc", "-I.", "-I/usr/include", "--include_imports", "-oall", *files],
                       cwd=folder, check=True)
        descriptors = pathlib.Path(folder, "all").read_bytes()
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(descriptors).file:
        pool.Add(file)
    factory = message_factory.MessageFactory(pool)
    return lambda name: factory.GetPrototype(pool.FindMessageTypeByName(name))
