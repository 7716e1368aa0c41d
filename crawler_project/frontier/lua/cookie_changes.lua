-- Read the jars that have changed. Writes nothing.
--   ARGV    crawl id, the version of the cookies that the worker has
--   Result  their version now; the session's number; 1 if these are all the changes; then each
--           jar's name and lines
--include shard

local MOST = 256

local stored = call('HMGET', K.meta, 'cookies', 'session')
local since, version, session = number(), tonumber(stored[1]) or 0, tonumber(stored[2]) or 0
if since == version then return { version, session, 1 } end
local names = call('ZRANGEBYSCORE', K.cookie_versions, since + 1, '+inf', 'LIMIT', 0, MOST + 1)
-- The jars of format 1 have no version.
local has_older = since == 0 and call('HLEN', K.cookies) > #names
if since > version or #names > MOST or #names == 0 or has_older then
  return { version, session, 0 }
end
local result = { version, session, 1 }
for n, lines in ipairs(call('HMGET', K.cookies, unpack(names))) do
  result[2 * n + 2], result[2 * n + 3] = names[n], lines
end
return result
