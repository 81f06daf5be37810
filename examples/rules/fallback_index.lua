-- Sends a refused document to an index that takes anything. Create that index with
-- { "mappings": { "dynamic": false } }. Later writes and deletes of the ID do not reach it.
rule("fallback index", { class = "mapping", op = "index" }, function(failure)
  if not failure.index:find("%-rejected$") then
    return resend { index = failure.index .. "-rejected" }
  end
end)
