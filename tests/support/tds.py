"""A stand-in for SQL Server that speaks just enough TDS to see what FreeTDS sends it."""
import socketserver
import struct
import threading

PRELOGIN, LOGIN = 18, 16
DONE = struct.pack("<BHHQ", 0xFD, 0, 0, 0)
LATIN1 = bytes.fromhex("0904d00034")
COLUMN_TYPES = {"varchar": (0xA7, "cp1252"), "nvarchar": (0xE7, "utf-16-le")}


def wide(text):
    return text.encode("utf-16-le")


def token(code, body):
    return struct.pack("<BH", code, len(body)) + body


class SqlServer(socketserver.ThreadingTCPServer):
    """Its table has the one column `id`. Each read of it gives the next of `keys`, or nothing."""
    daemon_threads = True

    def __init__(self, column_type, keys):
        super().__init__(("127.0.0.1", 0), Session)
        self.column_type, self.keys = column_type, list(keys)
        self.passwords = []
        self.declared = []  # the type of each page's first parameter
        self.url = f"sqlserver://127.0.0.1:{self.server_address[1]};databaseName=d;encrypt=false"
        threading.Thread(target=self.serve_forever, args=(0.05,)).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def answer(self, request):
        if wide("FROM") not in request:
            return DONE
        code, encoding = COLUMN_TYPES[self.column_type]
        answer = struct.pack("<BHIHBH", 0x81, 1, 0, 0, code, 40) + LATIN1 + b"\2" + wide("id")
        if wide("ORDER BY") in request:
            self.declared += [name for name in COLUMN_TYPES
                              if wide(f"@P1 {name.upper()}") in request]
            sent = [n for n, key in enumerate(self.keys)
                    if wide(key) in request or key.encode("cp1252") in request]
            for key in self.keys[sent[-1] + 1 if sent else 0:][:1]:
                answer += struct.pack("<BH", 0xD1, len(key.encode(encoding))) + key.encode(encoding)
        return answer + DONE


class Session(socketserver.StreamRequestHandler):
    def handle(self):
        request = b""
        while len(head := self.rfile.read(8)) == 8:
            kind, is_last, size = struct.unpack_from(">BBH", head)
            request += self.rfile.read(size - 8)
            if is_last & 1:
                answer = self.answer(kind, request)
                self.wfile.write(struct.pack(">BBH4x", 4, 1, len(answer) + 8) + answer)
                request = b""

    def answer(self, kind, request):
        if kind == PRELOGIN:  # no encryption
            return struct.pack(">BHH2B", 1, 6, 1, 0xFF, 2)
        if kind != LOGIN:
            return self.server.answer(request)
        at, count = struct.unpack_from("<HH", request, 44)
        scrambled = (byte ^ 0xA5 for byte in request[at:at + 2 * count])
        self.server.passwords.append(
            bytes(byte >> 4 | byte << 4 & 255 for byte in scrambled).decode("utf-16-le"))
        name = "Microsoft SQL Server"
        accepted = b"\1\x74\0\0\4" + bytes([len(name)]) + wide(name) + b"\x10\0\0\0"
        return token(0xE3, b"\7\5" + LATIN1 + b"\0") + token(0xAD, accepted) + DONE
