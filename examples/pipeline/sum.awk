# Adds up the counts in sorted lines of word<TAB>count. Joining "" makes awk compare words such as inf as text.
NR > 1 && $1 "" != word { print word "\t" total; total = 0 }
{ word = $1 ""; total += $2 }
END { if (NR > 0) print word "\t" total }
