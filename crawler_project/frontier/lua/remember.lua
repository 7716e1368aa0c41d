-- Test and set fingerprints, and no more.
--   ARGV    crawl id, fingerprints
--   Result  for each, "1" if it was new and "0" if not
--include seen

local fingerprints, verdicts = text(), {}
for n = 1, #fingerprints / SIZE do
  verdicts[n] = is_new(fingerprints, n, true) and '1' or '0'
end
save()
return table.concat(verdicts)
