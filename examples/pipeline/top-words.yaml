# The most frequent words of a text, leaving out those in stopwords.txt:
#
#   shuffled run examples/pipeline/top-words.yaml -i book.txt --param top=5

params:
  top: 10
env:
  LC_ALL: C
files: sum.awk

steps:
  - name: count
    mapper: tr -cs A-Za-z '\n' | awk 'NF { print tolower($0) "\t1" }'
    combiner: awk -f sum.awk
    reducer: awk -f sum.awk

  - name: stop
    inputs:
      - path: stopwords.txt
    mapper: awk 'NF { print $1 "\tstop" }'
    reducers: 0

  # Within a word, "stop" comes before the count, since it sorts after every digit.
  - name: keep
    from: [count, stop]
    mapper: cat
    partition-fields: 1
    sort: ["1,1", "2,2r"]
    reducer: awk '$2 == "stop" { stop = $1 "" } $1 != stop'

  - name: rank
    mapper: cat
    sort: ["2,2nr", "1,1"]
    reducer: head -n "$SHUFFLED_PARAM_TOP"
    reducers: 1
