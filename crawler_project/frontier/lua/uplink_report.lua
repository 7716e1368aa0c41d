-- Share which hosts have answered lately, so that every worker can test its own uplink.
--   ARGV    crawl id; then, from a worker with new answers: its name, the ms since the latest,
--           and the origins
--   Result  the time, and the report that was stored before: time, worker, origins
--include shard

local report = call('HGET', K.meta, 'uplink_report') or ''
if more() then
  even_when_full()
  local worker, age = text(), number()
  call('HSET', K.meta, 'uplink_report', string.format('%d\n%s\n%s', now - age, worker, text()))
end
return { now, report }
