package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/shuffled/shuffled/jobs"
)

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
