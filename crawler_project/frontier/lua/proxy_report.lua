-- Store what a worker has seen of the pool's proxies, and return what the others have.
--   ARGV    crawl id, the version that the worker has, its name, the report's number; then for
--           each proxy: id, answers, failures, ms of rest left, the rest of its entry if that is new
--   Result  the time, the version, how often sessions have moved, and all entries if any is new
--include shard

local known, worker, report = number(), 'worker ' .. text(), text()
if more() and call('HGET', K.proxy_counts, worker) ~= report then
  even_when_full()
  call('HSET', K.proxy_counts, worker, report)
  while more() do
    local id, answers, failures, left, news = text(), text(), text(), number(), text()
    if answers ~= '0' then call('HINCRBY', K.proxy_counts, 'answers ' .. id, answers) end
    if failures ~= '0' then call('HINCRBY', K.proxy_counts, 'failures ' .. id, failures) end
    if news ~= '' then
      call('HSET', K.proxies, id, string.format('%d %s', now + left, news))
      call('HINCRBY', K.proxy_counts, 'version', 1)
    end
  end
end
local counts = call('HMGET', K.proxy_counts, 'version', 'moves')
local version = tonumber(counts[1]) or 0
return { now, version, tonumber(counts[2]) or 0, version ~= known and call('HGETALL', K.proxies) or {} }
