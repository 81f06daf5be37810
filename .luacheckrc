std = "lua54"
max_line_length = 100
exclude_files = { "build/" }

-- What escrow gives to config files and to rules. lua/ describes each.
read_globals = {
  "env", "rule", "retry", "resend", "hold", "drop", "file", "null", "array", "fail",
  "regex", "parse_date", "format_date", "hash",
}
