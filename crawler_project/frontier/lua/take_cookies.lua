-- Move one site's part of `--cookies` to its jar. The same content is taken only once, because the
-- site may have replaced those cookies since.
--   ARGV    crawl id, the jar's name
--   Result  1
--include jars

local name = text()
local given = call('HGET', K.session, 'given ' .. name)
if not given then return 1 end
call('HDEL', K.session, 'given ' .. name)
local mark, storage, cookies = string.match(given, '^([^\n]*)\n([^\n]*)\n(.*)$')
if call('HGET', K.session, 'taken ' .. name) == mark then return 1 end
call('HSET', K.session, 'taken ' .. name, mark)
if storage ~= '' then call('HSET', K.session, 'storage ' .. name, storage) end
call('HINCRBY', K.meta, 'session', 1)
store_cookies(name, cookies)
return 1
