include_HEADERS = src/abi/escrow.h
