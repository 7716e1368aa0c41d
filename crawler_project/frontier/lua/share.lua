-- Store in the home shard what all workers must know before they take the next task:
-- roots of the scope, and cookies.
--   ARGV    crawl id, for work in flight?, the roots' fingerprints, the roots,
--           then for each cookie: its jar, its line
--include seen

if flag() then even_when_full() end

local new, roots, n = which_are_new(text(), true), {}, 0
for root in string.gmatch(text(), '[^\n]+') do
  n = n + 1
  if new[n] then roots[#roots + 1] = root end
end
if #roots > 0 then call('RPUSH', K.roots, unpack(roots)) end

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
return #roots
