package hadoop

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/shuffled/shuffled/internal/data/codec"
)

// maker makes a random job. It keeps to what Hadoop defines: the order of one key's values never shows, no
// comparator leaves two keys tied, and no field that is sorted by is absent from two keys.
type maker struct {
	*rand.Rand
	recording
	generic []string
}

func randomJob(seed uint64) recording {
	m := &maker{Rand: rand.New(rand.NewPCG(seed, 0))}
	m.recording = recording{Name: fmt.Sprint("seed-", seed), Files: map[string]latin1{}, Compare: "exact"}
	m.option("-input", "in", "-output", "out")
	kinds := []func(){m.framingJob, m.framingJob, m.keyFieldJob, m.keyFieldJob, m.keyFieldJob, m.splitJob, m.splitJob, m.classJob,
		m.aggregateJob, m.combinerJob}
	kinds[m.IntN(len(kinds))]()
	m.output()
	m.Args = append(m.generic, m.Args...)
	return m.recording
}

func (m *maker) oneOf(choices ...string) string { return choices[m.IntN(len(choices))] }
func (m *maker) sometimes() bool                { return m.IntN(3) == 0 }
func (m *maker) option(words ...string)         { m.Args = append(m.Args, words...) }

// define sets a property, sometimes under its deprecated name.
func (m *maker) define(name string, value any) {
	for old, current := range renamed() {
		if current == name && m.sometimes() { // no property has two such names, so the map's order does not matter
			name = old
		}
	}
	m.generic = append(m.generic, "-D", fmt.Sprint(name, "=", value))
}

func (m *maker) reducers() {
	if n := 1 + m.IntN(5); m.sometimes() {
		m.define("mapreduce.job.reduces", n)
	} else {
		m.option("-numReduceTasks", fmt.Sprint(n))
	}
}

func (m *maker) word() string {
	var word string
	for range 1 + m.IntN(3) {
		word += m.oneOf("a", "b", "c", "Z", "0", "7", "é", "日", "😀", "\uFFEE", "\xff", "\xe6\x97", "\xed\xa0\x80", "\x00", "\x01", "~")
	}
	return word
}

func (m *maker) number() string {
	if m.sometimes() {
		return fmt.Sprintf("%s%d.%d%s", m.oneOf("", "-"), m.IntN(12), 1+m.IntN(99), m.oneOf("", "0"))
	}
	return m.oneOf("", "", "-", "0", "-00") + fmt.Sprint(1+m.IntN(120)) + m.oneOf("", "", "", "", "a", "e3")
}

func (m *maker) lines(line func() string) (lines []string) {
	for range m.IntN(40) {
		lines = append(lines, line())
	}
	return lines
}

// text joins lines with any mix of endings.
func (m *maker) text(lines []string) latin1 {
	endings := [][]string{{"\n"}, {"\n"}, {"\r\n"}, {"\n", "\r\n", "\r"}}[m.IntN(4)]
	text := m.oneOf("", "", "", "\uFEFF")
	for i, line := range lines {
		if text += line; i < len(lines)-1 || !m.sometimes() {
			text += m.oneOf(endings...)
		}
	}
	return latin1(text)
}

// files spreads lines over a few files, some of them compressed.
func (m *maker) files(lines []string) {
	for i := m.IntN(3); i >= 0; i-- {
		take := len(lines)
		if i > 0 {
			take = m.IntN(take + 1)
		}
		name, text := fmt.Sprint("in/f", i), m.text(lines[:take])
		if codec := m.oneOf("", "", "", "", "gzip", "bzip2", "deflate", "snappy"); codec != "" && take > 0 {
			name, text = name+map[string]string{"gzip": ".gz", "bzip2": ".bz2", "deflate": ".deflate", "snappy": ".snappy"}[codec], pack(text, codec)
		}
		m.Files[name], lines = text, lines[take:]
	}
	if m.sometimes() {
		m.define("fs.local.block.size", 100+m.IntN(200))
	}
}

func pack(text latin1, codecName string) latin1 {
	var packed bytes.Buffer
	w := must(codec.Compress(&packed, codecName))
	_, err := w.Write([]byte(text))
	must(0, errors.Join(err, w.Close()))
	return latin1(packed.String())
}

func (m *maker) output() {
	if m.sometimes() {
		m.define("mapreduce.output.textoutputformat.separator", m.oneOf(",", "", " ", "=>"))
	}
	if m.IntN(6) == 0 {
		m.option("-lazyOutput")
	}
	if m.IntN(6) == 0 {
		m.define("mapreduce.output.fileoutputformat.compress", true)
		m.define(codecRole.property, codecs+m.oneOf("GzipCodec", "BZip2Codec", "DefaultCodec", "DeflateCodec", "SnappyCodec"))
	}
}

// framingJob varies how lines are cut and joined. Its reducer sorts, unless each key has but one value.
func (m *maker) framingJob() {
	separators := []string{"\t", "\t", ".", ",", " ", "::", "é"}
	m.files(m.lines(func() string {
		line := m.oneOf("", m.word(), m.word())
		for range m.IntN(4) {
			line += m.oneOf(separators...) + m.oneOf("", m.word(), m.word())
		}
		return line
	}))
	for _, name := range []string{"stream.map.input", "stream.map.output", "stream.reduce.input", "stream.reduce.output"} {
		if m.sometimes() {
			m.define(name+".field.separator", m.oneOf(separators...))
		}
		if m.IntN(8) == 0 {
			m.define(name, "keyonlytext")
		}
	}
	for _, side := range []string{"map", "reduce"} {
		if m.sometimes() {
			m.define("stream.num."+side+".output.key.fields", m.IntN(4))
		}
	}
	if m.sometimes() {
		m.option("-inputformat", "KeyValueTextInputFormat")
		m.define(keyValueSeparator, m.oneOf("\t", ".", ",x", "é"))
	}
	if m.IntN(5) == 0 {
		m.define("stream.map.input.ignoreKey", m.oneOf("true", "false"))
	}
	m.option("-mapper", "cat", "-reducer", m.oneOf("sort", "sort", "sort -r", "wc -l"), "-cmdenv", "LC_ALL=C")
	m.reducers()
}

// keyFieldJob varies the partitioner and the comparator. Each line is a key of numbers, then words.
func (m *maker) keyFieldJob() {
	separator, numbers, words := m.oneOf("\t", "\t", ",", " ", "|", "::"), m.IntN(3), 1+m.IntN(2)
	m.files(m.lines(func() string {
		var fields []string
		for range numbers {
			fields = append(fields, m.number())
		}
		for range words {
			fields = append(fields, "w"+m.word())
		}
		return strings.Join(fields, separator)
	}))
	m.define("stream.num.map.output.key.fields", 9)
	m.define("mapreduce.map.output.key.field.separator", separator)
	if !m.sometimes() {
		m.partitioner(numbers + words)
	}
	if !m.sometimes() && separator != "::" { // which shifts fields past the key's end
		m.comparator(numbers, words)
	}
	m.option("-mapper", "cat", "-reducer", m.oneOf("cat", "uniq -c", identityReducer), "-cmdenv", "LC_ALL=C")
	m.reducers()
}

func (m *maker) partitioner(fields int) {
	m.option("-partitioner", keyFieldPartitioner)
	position := func() string { return fmt.Sprint(1+m.IntN(fields+1), m.oneOf("", "", ".1", ".2", ".5")) }
	var specs []string
	for range m.IntN(3) {
		specs = append(specs, m.oneOf("-k", "-k ")+position()+m.oneOf("", ","+position(), ","+position()))
	}
	m.define("mapreduce.partition.keypartitioner.options", strings.Join(specs, " "))
	if m.IntN(5) == 0 {
		m.define("num.key.fields.for.partition", m.IntN(4))
	}
}

func (m *maker) comparator(numbers, words int) {
	var specs []string
	for range m.IntN(3) {
		field := 1 + m.IntN(numbers+words)
		if field <= numbers {
			specs = append(specs, fmt.Sprintf(m.oneOf("-k%d,%dn", "-k%dn,%d", "-k%d,%dnr", "-k%d,%dr", "-k%d,%d"), field, field))
		} else {
			specs = append(specs, fmt.Sprintf(m.oneOf("-k%d,%d", "-k%d,%dr", "-k%d.2,%d", "-k%d.1,%d.2r", "-k%d.2r,%d.4"), field, field))
		}
	}
	specs = append(specs, m.oneOf("", "", "-r", "-rn", "-t"), m.oneOf("-k1", "-k1r"))
	m.define(comparatorRole.property, m.oneOf(keyFieldComparator, newKeyFieldComparator))
	m.define("mapreduce.partition.keycomparator.options", strings.Join(specs, " "))
}

// splitJob is map-only, so that its parts show each split, and the splits' order.
func (m *maker) splitJob() {
	lines := m.lines(func() string { return m.oneOf("", m.word(), m.word()+"\t"+m.word()) })
	m.Files["in/f"] = m.text(lines)
	input := m.oneOf(textInput, textInput, textInput, keyValueInput, nLineInput, combineInput)
	if (input == textInput || input == combineInput) && m.sometimes() {
		delimiter := m.oneOf("|", "\n", "</p>", "é;")
		m.Files["in/f"] = latin1(strings.Join(lines, delimiter) + m.oneOf("", delimiter, delimiter[:1]))
		m.define("textinputformat.record.delimiter", delimiter)
	}
	if m.sometimes() {
		m.Files["other"] = m.text(m.lines(m.word))
		m.Args = append([]string{"-input", "other"}, m.Args...)
	}
	m.define("fs.local.block.size", 20+m.IntN(100)) // Hadoop's local runner ignores mapreduce.job.maps
	m.define("mapreduce.input.lineinputformat.linespermap", 5+m.IntN(10))
	for _, name := range []string{"mapreduce.input.fileinputformat.split.minsize", "mapreduce.input.fileinputformat.split.maxsize"} {
		if m.sometimes() {
			m.define(name, 30+m.IntN(100))
		}
	}
	if m.IntN(5) == 0 {
		m.define("mapreduce.input.linerecordreader.line.maxlength", 4+m.IntN(10))
	}
	tell := `sh -c "cat; echo $mapreduce_task_partition ${map_input_file##*/} $mapreduce_map_input_start $map_input_length"`
	m.option("-inputformat", input, "-mapper", m.oneOf("cat", "wc -l", tell, tell, identityMapper, inverseMapper), "-reducer", "NONE")
}

func (m *maker) classJob() {
	lines := m.lines(func() string { return m.word() + m.oneOf(" ", "\t", "\f", "\v", "  ") + m.word() })
	m.reducers()
	switch m.IntN(3) {
	case 0:
		m.files(lines)
		m.define("mapreduce.job.output.key.class", textClass)
		m.define("mapreduce.job.output.value.class", longClass)
		m.option("-mapper", tokenCountMapper, "-reducer", longSumReducer, "-combiner", m.oneOf(longSumReducer, identityReducer))
	case 1:
		m.Files["in/f"] = m.text(lines)
		m.option("-partitioner", m.oneOf(hashPartitioner, keyFieldPartitioner))
	default:
		m.files(lines)
		m.option("-inputformat", keyValueInput, "-mapper", m.oneOf(identityMapper, inverseMapper))
		m.option("-reducer", "sort", "-combiner", m.oneOf("cat", identityReducer), "-cmdenv", "LC_ALL=C")
	}
}

// combinerJob counts words, with a combiner that gives the same however often it runs.
func (m *maker) combinerJob() {
	separator := m.oneOf("\t", ",")
	m.files(m.lines(func() string {
		return fmt.Sprint(m.oneOf("a", "b", "é", "日", "a b"), m.IntN(3), separator, m.IntN(9))
	}))
	for _, name := range []string{"stream.map.output", "stream.reduce.input", "stream.reduce.output"} {
		m.define(name+".field.separator", separator)
	}
	add := `awk -F "` + separator + `" 'NR > 1 && $1 != k { print k FS n; n = 0 } { k = $1; n += $2 } END { if (NR) print k FS n }'`
	if m.sometimes() {
		m.define(comparatorRole.property, keyFieldComparator)
		m.define("mapreduce.partition.keycomparator.options", "-r")
	}
	if m.sometimes() {
		m.partitioner(1)
	}
	m.option("-mapper", "cat", "-combiner", add, "-reducer", add)
	m.reducers()
}

func (m *maker) aggregateJob() {
	long := func() string { return m.oneOf("", "", "-", "+") + fmt.Sprint(m.Int64N(1<<m.IntN(63))) }
	values := map[string]func() string{
		"LongValueSum": long, "LongValueMax": long, "longvaluemin": long,
		"DoubleValueSum": func() string { return m.oneOf("1.5", "-0.25", "3", " 2 ", "1e7", "0.0009765625", "4d") }, // their sums are exact
		"StringValueMax": m.word, "StringValueMin": m.word, "UniqValueCount": m.word,
		"ValueHistogram": func() string { return m.oneOf("a", "b", "c", "d\t3", "a\t10") },
	}
	m.files(m.lines(func() string {
		kind := m.oneOf("LongValueSum", "LongValueMax", "longvaluemin", "DoubleValueSum", "StringValueMax",
			"StringValueMin", "UniqValueCount", "ValueHistogram")
		return kind + ":" + m.oneOf("x", "y:z", "é") + "\t" + values[kind]()
	}))
	if m.sometimes() {
		m.define("aggregate.max.num.unique.values", 1)
	}
	m.option("-mapper", "cat", "-reducer", m.oneOf("aggregate", "Aggregate"))
	m.reducers()
}
