-- Add fingerprints to the seen set, without queueing anything.
--   ARGV    crawl id, fingerprints
--   Result  for each, "1" if it was new and "0" if not
--include seen

local verdicts = {}
for n, new in ipairs(which_are_new(text(), true)) do verdicts[n] = new and '1' or '0' end
save()
return table.concat(verdicts)
