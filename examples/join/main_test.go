package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"testing"

	"github.com/shuffled/shuffled/jobs"
)

// asProgram makes the test's binary the example itself, and so its workers too.
const asProgram = "JOIN_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	m.Run()
}

func purchases(t *testing.T, users jobs.Input[user], orders jobs.Input[order], flags ...string) (all []purchase, unmatched int64) {
	t.Helper()
	result, err := jobs.Run(t.Context(), join(users, orders), flags...)
	if err != nil {
		t.Fatal(err)
	}
	for _, pair := range result.Pairs {
		all = append(all, pair.Key)
	}
	return all, result.Counters["join"]["orders without a user"]
}

func TestJoinEqualsNestedLoops(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var users []user
	var orders []order
	for id := -20; id < 20; id += 2 {
		users = append(users, user{id, fmt.Sprint("user ", id)})
	}
	for i := range 500 {
		orders = append(orders, order{random.IntN(40) - 20, fmt.Sprint("item ", i), float64(i) / 4})
	}
	var want []purchase
	for _, u := range users {
		for _, o := range orders {
			if o.UserID == u.ID {
				want = append(want, purchase{u.Name, o.Item, o.Price})
			}
		}
	}
	got, unmatched := purchases(t, jobs.Values(users...), jobs.Values(orders...))
	if !slices.Equal(got, want) || unmatched != int64(len(orders)-len(want)) {
		t.Errorf("got %v and %d unmatched\nwant %v", got, unmatched, want)
	}
}

// The users' file has a BOM, semicolons, CRLF, an empty row and a quoted newline.
func TestJoinReadsExports(t *testing.T) {
	got, unmatched := purchases(t, jobs.CSV[user]().Named("users"), jobs.CSV[order]().Named("orders"),
		"-i", "users=testdata/users.csv", "--separator", "users=;", "-i", "orders=testdata/orders.csv")
	want := []purchase{{`Ann "A" Ek`, "lamp, red", 10}, {`Ann "A" Ek`, "pen", 7.25}, {"Bo\nBell", "ink", 4}, {"Cy, Jr.", "tea", 2.5}}
	if !slices.Equal(got, want) || unmatched != 1 {
		t.Errorf("got %v and %d unmatched\nwant %v", got, unmatched, want)
	}
}

func TestPythonReadsTheOutputBack(t *testing.T) {
	python, err := exec.LookPath("python3")
	if err != nil {
		t.Skip("python3 is not installed")
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv(asProgram, "1")
	table := output(t, nil, self, "-i", "users=testdata/users.csv", "--separator", "users=;", "-i", "orders=testdata/orders.csv",
		"--output-format", "csv", "-r", "3", "--scratch-dir", t.TempDir())
	text := output(t, table, python, "-c", `import csv, json; print(json.dumps(list(csv.reader(open(0, newline=""), strict=True))))`)

	var got [][]string
	if err := json.Unmarshal(text, &got); err != nil || len(got) == 0 {
		t.Fatalf("Python printed %q: %v", text, err)
	}
	slices.SortFunc(got[1:], slices.Compare) // the parts' order follows a hash
	want := [][]string{
		{"name", "item", "price"},
		{`Ann "A" Ek`, "lamp, red", "10"}, {`Ann "A" Ek`, "pen", "7.25"}, {"Bo\nBell", "ink", "4"}, {"Cy, Jr.", "tea", "2.5"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("Python reads %q\nwant %q", got, want)
	}
}

func output(t *testing.T, stdin []byte, program string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), program, args...)
	command.Stdin, command.Stderr = bytes.NewReader(stdin), &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, &stderr)
	}
	return stdout
}
