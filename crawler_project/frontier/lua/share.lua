-- Store in the home shard what all workers must know before they take the next task:
-- entries of the scope, and cookies.
--   ARGV    crawl id, for work in flight?, the entries' fingerprints, the entries,
--           then for each cookie: its jar, its line
--include seen

if flag() then even_when_full() end

local new, entries, n = which_are_new(text(), true), {}, 0
for entry in string.gmatch(text(), '[^\n]+') do
  n = n + 1
  if new[n] then entries[#entries + 1] = entry end
end
if #entries > 0 then call('RPUSH', K.scope, unpack(entries)) end

while more() do
  local site, cookie = text(), text()
  local key, jar = string.match(cookie, '^[^\t]*\t'), {}
  for line in string.gmatch(call('HGET', K.cookies, site) or '', '[^\n]+') do
    if string.sub(line, 1, #key) ~= key then jar[#jar + 1] = line end
  end
  jar[#jar + 1] = cookie
  local lines = table.concat(jar, '\n')
  if #lines > $MAX_JAR_SIZE then
    lines = string.match(string.sub(lines, -$MAX_JAR_SIZE), '\n(.*)$')
  end
  call('HSET', K.cookies, site, lines)
  call('HINCRBY', K.meta, 'cookies', 1)
end
save()
return #entries
