// Join gives each order the name of the user who placed it.
//
//	shuffled run ./examples/join -i users=users.csv -i orders=orders.csv --output-format csv
package main

import (
	"iter"

	"github.com/shuffled/shuffled/jobs"
)

type user struct {
	ID   int
	Name string
}

type order struct {
	UserID int `shuffled:"user_id"`
	Item   string
	Price  float64
}

// side is a row of either input on its way through the shuffle.
type side struct {
	IsOrder bool
	User    user
	Order   order
}

type purchase struct {
	Name  string  `shuffled:"name"`
	Item  string  `shuffled:"item"`
	Price float64 `shuffled:"price"`
}

func main() {
	jobs.Main(join(jobs.CSV[user]().Named("users"), jobs.CSV[order]().Named("orders")))
}

func join(users jobs.Input[user], orders jobs.Input[order]) jobs.Reduced[purchase, jobs.None] {
	sides := jobs.Union(jobs.Map(users, byID), jobs.Map(orders, byUserID))
	// A user arrives before that user's orders, so no order needs to be held in memory.
	return jobs.Reduce(jobs.OrderBy(sides, func(s side) bool { return s.IsOrder }), match)
}

func byID(t *jobs.Task[int, side], u user) error {
	t.Emit(u.ID, side{User: u})
	return nil
}

func byUserID(t *jobs.Task[int, side], o order) error {
	t.Emit(o.UserID, side{IsOrder: true, Order: o})
	return nil
}

func match(t *jobs.Task[purchase, jobs.None], _ int, sides iter.Seq[side]) error {
	var buyer user
	var known bool
	for s := range sides {
		switch {
		case !s.IsOrder:
			buyer, known = s.User, true
		case !known:
			t.Count("join", "orders without a user", 1)
		default:
			t.Emit(purchase{buyer.Name, s.Order.Item, s.Order.Price}, jobs.None{})
		}
	}
	return nil
}
