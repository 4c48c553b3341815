package corpus

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

// document is a row of a corpus. Its words are numbers, which a script spells.
type document struct {
	words []int
	// planted marks an edited copy of an earlier document.
	planted bool
}

type script func(random *rand.Rand, word int) string

// latin varies what the comparison folds: case, punctuation and white space.
func latin(random *rand.Rand, word int) string {
	return fmt.Sprintf([]string{"w%x ", "W%X, ", "w%x\n\t"}[random.IntN(3)], word)
}

func chinese(random *rand.Rand, word int) string {
	return string(rune(0x4e00+word%20_000)) + []string{"", "", "", "，"}[random.IntN(4)]
}

func randomWords(random *rand.Rand, n int) []int {
	words := make([]int, n)
	for i := range words {
		words[i] = random.IntN(20_000)
	}
	return words
}

func edited(random *rand.Rand, words []int, edits int) document {
	words = slices.Clone(words)
	for range edits {
		words[random.IntN(len(words))] = random.IntN(20_000)
	}
	return document{words, true}
}

// withCopies returns documents that each end in the footer, half of them copies with up to 14 words of 200 changed.
func withCopies(random *rand.Rand, n int, footer []int) (corpus []document) {
	for range n / 2 {
		corpus = append(corpus, document{words: append(randomWords(random, 200-len(footer)), footer...)})
		corpus = append(corpus, edited(random, corpus[2*random.IntN(len(corpus)/2+1)].words, random.IntN(3)*random.IntN(8)))
	}
	return corpus
}

// crowded returns documents that are each followed by many copies of one variant, and then by a few other variants.
func crowded(random *rand.Rand, n int) (corpus []document) {
	for range n {
		original := document{words: randomWords(random, 200)}
		corpus = append(append(corpus, original), slices.Repeat([]document{{words: edited(random, original.words, 3).words}}, 130)...)
		for range 10 {
			corpus = append(corpus, edited(random, original.words, 2))
		}
	}
	return corpus
}

func chain(random *rand.Rand, n int) []document {
	corpus := []document{{words: randomWords(random, 300)}}
	for len(corpus) < n {
		corpus = append(corpus, edited(random, corpus[len(corpus)-1].words, 1))
	}
	return corpus
}

// shingles returns a document's runs of five words, each packed into a number or two, in order and each once.
func (d document) shingles() [][2]int {
	var all [][2]int
	for i := range len(d.words) - 4 {
		w := d.words[i:]
		all = append(all, [2]int{w[0]<<32 | w[1]<<16 | w[2], w[3]<<16 | w[4]})
	}
	slices.SortFunc(all, func(a, b [2]int) int { return slices.Compare(a[:], b[:]) })
	return slices.Compact(all)
}

// similarities returns, for each document, the exact Jaccard similarity of every earlier one that shares a shingle with it.
func similarities(corpus []document) []map[int]float64 {
	holders, sizes, all := map[[2]int][]int{}, make([]int, len(corpus)), make([]map[int]float64, len(corpus))
	shared := make([]int, len(corpus))
	for i, d := range corpus {
		clear(shared)
		shingles := d.shingles()
		for _, shingle := range shingles {
			for _, earlier := range holders[shingle] {
				shared[earlier]++
			}
			holders[shingle] = append(holders[shingle], i)
		}
		sizes[i], all[i] = len(shingles), map[int]float64{}
		for earlier, n := range shared[:i] {
			if n > 0 {
				all[i][earlier] = float64(n) / float64(sizes[i]+sizes[earlier]-n)
			}
		}
	}
	return all
}

// jsonLines spells a corpus, and returns the document that starts at each offset.
func jsonLines(random *rand.Rand, corpus []document, spell script) (string, map[int]int) {
	var file strings.Builder
	at := map[int]int{}
	for id, d := range corpus {
		var text strings.Builder
		for _, word := range d.words {
			text.WriteString(spell(random, word))
		}
		quoted, _ := json.Marshal(text.String())
		at[file.Len()] = id
		fmt.Fprintf(&file, "{\"id\": %d, \"text\": %s}\n", id, quoted)
	}
	return file.String(), at
}

// joined returns the parts of a folder, one after another.
func joined(c *clustertest.Cluster, dir string) string {
	var all strings.Builder
	files := c.Files(dir)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		all.WriteString(files[name])
	}
	return all.String()
}

type removal struct {
	ID         int
	KeptFile   string `json:"kept_file"`
	KeptOffset int    `json:"kept_offset"`
	Similarity float64
}

func TestNearAgreesWithExactSimilarities(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 6))
	for _, c := range []struct {
		name   string
		corpus []document
		spell  script
	}{
		{"plain", withCopies(random, 6000, nil), latin},
		{"chinese", withCopies(random, 2000, nil), chinese},
		{"footer", withCopies(random, 2000, randomWords(random, 130)), latin},
		{"crowded", crowded(random, 40), latin},
		{"chain", chain(random, 1500), latin},
	} {
		file, at := jsonLines(random, c.corpus, c.spell)
		t.Run(c.name, func(t *testing.T) {
			run := clustertest.New(t)
			input := run.Write("in.jsonl", file)
			status := run.Job("run", "distinct", input, "--by", "text", "--near", "0.8", "-o", "out", "--removed", "gone", "--split-size", "1MiB")
			exact, gone := similarities(c.corpus), map[int]bool{}
			for line := range strings.Lines(joined(run, "gone")) {
				var r removal
				if err := json.Unmarshal([]byte(line), &r); err != nil {
					t.Fatal(err)
				}
				kept, known := at[r.KeptOffset]
				if truth := exact[r.ID][kept]; !known || gone[kept] || truth < 0.6 || r.KeptFile != input || r.Similarity < 0.8 || r.Similarity > truth+0.2 {
					t.Errorf("%+v went for row %d, whose similarity is %.2f", r, kept, truth)
				}
				gone[r.ID] = true
			}
			var want strings.Builder
			for id, line := range slices.Collect(strings.Lines(file)) {
				if !gone[id] {
					want.WriteString(line)
				}
			}
			if joined(run, "out") != want.String() || status.Counters[spec.RemovedRows] != int64(len(gone)) || len(status.UserCounters[spec.ClustersGroup]) != 5 {
				t.Errorf("the output is not the input without the %d removed rows; the counters are %v, %v", len(gone), status.Counters, status.UserCounters)
			}
			checkRecall(t, c.corpus, exact, gone)
		})
	}
}

// checkRecall logs the share of rows that went, by their similarity to the nearest earlier row that was kept.
func checkRecall(t *testing.T, corpus []document, exact []map[int]float64, gone map[int]bool) {
	var rows, went [21]int
	planted, missed := 0, 0
	for id, d := range corpus {
		nearest := 0.0
		for earlier, similarity := range exact[id] {
			if !gone[earlier] {
				nearest = max(nearest, similarity)
			}
		}
		if rows[int(20*nearest)]++; gone[id] {
			went[int(20*nearest)]++
		} else if d.planted && nearest > 0.9 {
			missed++
		}
		if d.planted {
			planted++
		}
	}
	for bin := 10; bin < len(rows); bin++ {
		t.Logf("from %.2f: %d of %d went", float64(bin)/20, went[bin], rows[bin])
	}
	if t.Logf("%d of %d planted copies were kept beside a row above 0.9", missed, planted); 200*missed > planted || len(gone) < planted/2 {
		t.Errorf("%d copies were missed, and %d rows went", missed, len(gone))
	}
}

func TestNearOnLinesAndCSVAndAgainst(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	const long = "one two three four five six seven eight nine ten"
	c.Write("in.txt", long+"\nHello, World\n???\n"+strings.ToUpper(long)+"!\nhello   world\n!!!\n???\nworld hello\n")
	c.Write("in.csv", "id,text\n1,\"Hello,\nworld\"\n2,hello world\n3,"+long+"\n4,new\n4,new\n")
	const apart = `{"text":"Great 👍"}` + "\n" + `{"text":"Great 👎"}` + "\n" + `{"text":"a < b"}` + "\n" + `{"text":"a > b"}` + "\n" +
		`{"other":"cats"}` + "\n" + `{"other":"dogs","text":""}` + "\n" + `{"other":"中文"}` + "\n"
	c.Write("apart.jsonl", apart+`{"other":"\u4e2d\u6587"}`+"\n")
	c.Write("old.jsonl", `{"text":"`+long+`."}`+"\n"+`{"text":"hello world"}`+"\n")
	for args, want := range map[string]string{
		"apart.jsonl --near 0.8":                                    apart,
		"apart.jsonl --near 0.8 --by text":                          apart + `{"other":"\u4e2d\u6587"}` + "\n",
		"in.txt --near 0.8":                                         long + "\nHello, World\n???\n!!!\nworld hello\n",
		"in.txt --near 0.8 --shingle 1":                             long + "\nHello, World\n???\n!!!\n",
		"in.csv --near 0.9 --by text --select id":                   "id\n1\n3\n4\n",
		"in.csv --near 0.9 --by text --against old.jsonl":           "id,text\n4,new\n",
		"in.csv --by text --against old.jsonl --select id":          "id\n1\n3\n4\n",
		"in.csv --by text --against in.txt --select id --keep last": "id\n1\n2\n4\n",
		"in.csv --against in.csv":                                   "id,text\n",
	} {
		if got := c.Expect(0, append([]string{"run", "distinct"}, strings.Fields(args)...)...).Stdout; got != want {
			t.Errorf("distinct %s gives %q, want %q", args, got, want)
		}
	}
	if result := c.Expect(2, "run", "distinct", "in.csv", "--near", "0.9", "--set", "similarity=1", "-o", "out", "--removed", "gone"); !strings.Contains(result.Stderr, `"similarity"`) {
		t.Errorf("a column that --removed would add twice: %s", result.Stderr)
	}
	c.Expect(0, "run", "distinct", "in.csv", "--by", "text", "--near", "0.9", "--against", "old.jsonl", "-o", "out", "--removed", "gone")
	if got, want := joined(c, "gone"), "id,text,kept_file,kept_offset,similarity\n1,\"Hello,\nworld\","+c.Path("old.jsonl")+",61,1.00\n"; !strings.HasPrefix(got, want) {
		t.Errorf("the removed rows are %q, and should begin %q", got, want)
	}
}

// More rows have a copy than the first reducer can decide by itself, so this takes several rounds.
func TestRoundsAndAShuffleOutliveTheLeader(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(2, 6))
	var originals []string
	for range 32_000 {
		originals = append(originals, fmt.Sprintf("%x %x\n", random.Uint64(), random.Uint64()))
	}
	want := strings.Join(originals, "")
	c := clustertest.Start(t, 3)
	input := c.Write("in.txt", want+strings.ToUpper(want))
	shuffle := []string{"shuffle", input, "--seed", "5", "--split", "a=3,b=1", "-r", "3"}
	near := c.Detach("distinct", input, "--near", "0.8", "--split-size", "256KiB", "-o", "unique")
	c.Await(near, "the second step", func(status spec.Status, _ []spec.Attempt) bool { return status.Steps[0].State == spec.Succeeded })
	shuffled := c.Detach(append(shuffle, "--split-size", "64KiB", "-o", "there")...)
	c.Leader().Kill()
	status := c.Job("wait", near)
	if joined(c, "unique") != want || !slices.ContainsFunc(status.Steps, func(step spec.StepStatus) bool { return strings.HasSuffix(step.Name, "decide-2") }) {
		t.Errorf("the result is wrong, or took one round: %+v", status.Steps)
	}
	c.Job("wait", shuffled)
	c.Job(slices.Concat([]string{"run"}, shuffle, []string{"-o", "here"})...)
	for _, folder := range []string{"/a", "/b"} {
		if here := c.Files("here" + folder); len(here) != 3 || !maps.Equal(here, c.Files("there"+folder)) {
			t.Errorf("the folder %s differs between run and the cluster", folder)
		}
	}
}

func TestEveryFormatGivesTheSameBytesWithoutItsLeader(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 6))
	file, _ := jsonLines(random, withCopies(random, 600, nil), latin)
	c := clustertest.Start(t, 3)
	c.Write("in.jsonl", file)
	c.Expect(0, "run", "copy", "in.jsonl", "--output-file", "in.csv")
	c.Expect(0, "run", "copy", "in.jsonl", "--output-file", "in.parquet")
	jobs := map[string][]string{}
	for _, format := range []string{"jsonl", "csv", "parquet"} {
		jobs["near-"+format] = []string{"distinct", c.Path("in." + format), "--by", "text", "--near", "0.8", "--split-size", "256KiB"}
		jobs["shuffle-"+format] = []string{"shuffle", c.Path("in." + format), "--seed", "1", "--limit", "500", "-r", "2"}
	}
	submitted := map[string]string{}
	for name, job := range jobs {
		submitted[name] = c.Detach(append(job, "-o", "there-"+name)...)
	}
	c.Leader().Kill()
	ids := map[string]string{}
	for name, job := range jobs {
		c.Job("wait", submitted[name])
		c.Job(slices.Concat([]string{"run"}, job, []string{"-o", "here-" + name})...)
		if !maps.Equal(c.Files("here-"+name), c.Files("there-"+name)) {
			t.Errorf("%s differs between run and the cluster", name)
		}
		ids[name] = c.Expect(0, "run", "copy", "there-"+name, "--select", "id", "--output-format", "text").Stdout
	}
	kept := strings.Count(ids["near-jsonl"], "\n")
	if ids["near-csv"] != ids["near-jsonl"] || ids["near-parquet"] != ids["near-jsonl"] || kept < 300 || kept > 450 || strings.Count(ids["shuffle-parquet"], "\n") != 500 {
		t.Errorf("the formats keep different rows: %q", ids)
	}
}
