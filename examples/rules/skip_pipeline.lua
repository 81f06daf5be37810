-- Indexes a document as it came when the ingest pipeline fails on it, and says so in a field.
rule("skip the pipeline", { class = "pipeline" }, function(failure)
  if failure.pipeline ~= "_none" then
    failure.doc:set("pipeline_error", failure.reason)
    return resend { pipeline = false }
  end
end)
