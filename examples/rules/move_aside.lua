-- Keeps a refused value as text in a list named `rejected`, and indexes the rest of the document.
rule("move a bad field aside", { class = "mapping", field = "*" }, function(failure)
  local doc, field = failure.doc, failure.field
  if not (doc and doc:has(field)) then
    return -- within a list, or a name with dots: the next rule holds it
  end
  local rejected = doc:get("rejected") or {}
  table.insert(rejected, { field = field, json = doc:get_json(field) })
  doc:remove(field)
  doc:set("rejected", rejected)
  return resend()
end)
