-- Store cookies in the home shard. A jar is one line for each cookie, the oldest first.
--   ARGV    crawl id, then for each cookie: its jar, its line
--   Result  1
--include shard

even_when_full()
local version = call('HINCRBY', K.meta, 'cookies', 1)
while more() do
  local name, cookie = text(), text()
  local key, jar = string.match(cookie, '^[^\t]*\t'), {}
  for line in string.gmatch(call('HGET', K.cookies, name) or '', '[^\n]+') do
    if string.sub(line, 1, #key) ~= key then jar[#jar + 1] = line end
  end
  jar[#jar + 1] = cookie
  local lines = table.concat(jar, '\n')
  if #lines > $MAX_JAR_SIZE then
    lines = string.match(string.sub(lines, -$MAX_JAR_SIZE), '\n(.*)$')
  end
  call('HSET', K.cookies, name, lines)
  call('ZADD', K.cookie_versions, version, name)
end
return 1
