---@meta
-- What escrow gives to configs, rules and lua filters, for the Lua Language Server. Never run.
-- luacheck: ignore 1.. 21. 24.

---JSON's null.
---@type lightuserdata
null = nil

---Marks a table as a list, so that it is [] and not {} when empty.
---@param list? table
---@return table
function array(list) end

-- Configs

---An environment variable. Unset, it is a mistake, unless a default is given; nil counts as one.
---@param name string
---@param default? any
---@return string
function env(name, default) end

---A file's text without its last line breaks. A relative path starts at the config's folder.
---@param path string
---@return string
function file(path) end

-- Documents. In a path, dots descend, a number indexes an array from 0, and \ escapes.

---@class escrow.Document
local Document = {}

---A copy of the field, or nil. A number that Lua cannot hold is a userdata that keeps its digits.
---@param path? string left out: the whole document
---@return any
function Document:get(path) end

---The field's JSON text, or nil.
---@param path? string left out: the whole document
---@return string?
function Document:get_json(path) end

---@param path string
---@return boolean
function Document:has(path) end

---Creates parents.
---@param path string
---@param value any not nil
function Document:set(path, value) end

---@param path string
---@param json string
function Document:set_json(path, json) end

---@param path string
---@return boolean found
function Document:remove(path) end

---Keeps the value's bytes, and overwrites the target.
---@param from string
---@param to string
---@return boolean found
function Document:move(from, to) end

---Replaces the whole document.
---@param fields table
function Document:replace(fields) end

-- Rules

---@alias escrow.Class
---| "overload" | "unavailable" | "blocked" | "auth" | "mapping" | "pipeline" | "conflict"
---| "too_large" | "invalid" | "decode" | "filter" | "missed" | "other"

---@class escrow.Failure
---@field class escrow.Class
---@field status integer HTTP; 0 when the cluster was not asked
---@field type string
---@field reason string
---@field caused_by { type: string, reason: string }[] outermost first
---@field field? string
---@field processor? string
---@field flow string
---@field op "index"|"delete"
---@field index? string
---@field id? string
---@field pipeline? string
---@field attempts integer counting this one
---@field age number seconds since the change was first read
---@field position { topic: string, partition: integer, offset: integer }
---@field doc? escrow.Document nil for a delete, and when nothing was decoded
---@field value? string the record's bytes, when there is no doc

---Every key must match; a list matches if one of its values does. `*` in a name is any text.
---@class escrow.Matcher
---@field class? escrow.Class|escrow.Class[]
---@field status? integer|integer[]
---@field type? string|string[]
---@field reason? string|string[] text that the reason contains
---@field caused_by? string|string[] the type of any cause
---@field field? string|string[]
---@field processor? string|string[]
---@field flow? string|string[]
---@field op? "index"|"delete"
---@field index? string|string[]
---@field pipeline? string|string[]

---@class escrow.Decision

---The first rule that matches and returns a decision wins.
---@param name string
---@param matcher escrow.Matcher
---@param decide fun(failure: escrow.Failure): escrow.Decision?
---@overload fun(name: string, decide: fun(failure: escrow.Failure): escrow.Decision?)
function rule(name, matcher, decide) end

---Sends the change again as it is, after escrow's own back-off or `after` (seconds, or "5s").
---@param options? { after?: number|string }
---@return escrow.Decision
function retry(options) end

---Sends the change again now, with the rule's edits. `pipeline = false` means none.
---@param options? { index?: string, pipeline?: string|false }
---@return escrow.Decision
function resend(options) end

---Keeps the change in the ledger until it is replayed, superseded or dropped.
---@param why? string
---@return escrow.Decision
function hold(why) end

---Discards the change, and records why. Also for filters.
---@param why? string
---@return escrow.Decision
function drop(why) end

-- Filters

---@class escrow.Record
---@field topic string
---@field partition integer
---@field offset integer
---@field time integer milliseconds since 1970
---@field key? string
---@field header fun(self: escrow.Record, name: string): string?

---@alias escrow.Filter fun(doc: escrow.Document, record: escrow.Record): escrow.Decision?

---Fails the change: it goes to on_failure, and then to the rules.
---@param why? string
---@return escrow.Decision
function fail(why) end

---The groups by number and by name, and the whole match at [0].
---@alias escrow.Match table<integer|string, string>

---@class escrow.Regex
---@field match fun(self: escrow.Regex, text: string): escrow.Match?
---@field match_all fun(self: escrow.Regex, text: string): escrow.Match[]
---@field replace fun(self: escrow.Regex, text: string, with: string|function): string
---@field split fun(self: escrow.Regex, text: string): string[]

---@param pattern string in Java's syntax
---@return escrow.Regex
function regex(pattern) end

---@param text string
---@param pattern? string Java's; by default ISO 8601
---@param zone? string of a date that names none; by default UTC
---@return integer? # milliseconds since 1970
function parse_date(text, pattern, zone) end

---@param ms integer since 1970
---@param pattern? string Java's; by default ISO 8601
---@param zone? string by default UTC
---@return string
function format_date(ms, pattern, zone) end

---@param method "md5"|"sha1"|"sha256"|"sha512"
---@param text string
---@return string # hex digits
function hash(method, text) end
