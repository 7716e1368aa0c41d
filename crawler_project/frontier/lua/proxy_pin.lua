-- Give a session a proxy, unless it has one other than the one that is to be replaced.
--   ARGV    crawl id, the session, the id of the new proxy, that of the old one if any
--   Result  the id of the session's proxy
--include shard

local session, new, old = text(), text(), text()
local current = call('HGET', K.proxy_sessions, session)
if current and current ~= old then return current end
even_when_full()
call('HSET', K.proxy_sessions, session, new)
if current then call('HINCRBY', K.proxy_counts, 'moves', 1) end
return new
