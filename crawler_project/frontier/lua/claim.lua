-- Local strategy: (new) -> queued on the caller's disk.
--   ARGV    crawl id, disk, call number, fingerprints
--   Result  for each, "1" if it is the caller's and "0" if it was seen
--include disk
--include seen

even_when_full()
local verdicts, won = {}, 0
for n, new in ipairs(which_are_new(text(), true)) do
  verdicts[n], won = new and '1' or '0', won + (new and 1 or 0)
end
shard.discovered = shard.discovered + won
count_held(disk, won)
return answer(table.concat(verdicts))
