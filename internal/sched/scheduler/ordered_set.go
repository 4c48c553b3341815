package scheduler

import "container/list"

// orderedSet is a set that iterates in order of insertion, which keeps the scheduler's decisions repeatable; a Go map would not. A loop
// over it may remove its current member.
type orderedSet[T comparable] struct {
	order list.List
	at    map[T]*list.Element
}

// set adds or removes a member. Adding one that is present does not move it.
func (r *orderedSet[T]) set(member T, in bool) {
	switch element := r.at[member]; {
	case in && element == nil:
		if r.at == nil {
			r.at = map[T]*list.Element{}
		}
		r.at[member] = r.order.PushBack(member)
	case !in && element != nil:
		r.order.Remove(element)
		delete(r.at, member)
	}
}

func (r *orderedSet[T]) len() int { return len(r.at) }

func (r *orderedSet[T]) all(yield func(T) bool) { walk(r.order.Front(), (*list.Element).Next, yield) }

func (r *orderedSet[T]) backward(yield func(T) bool) {
	walk(r.order.Back(), (*list.Element).Prev, yield)
}

// find returns the first member that matches, or the zero value.
func (r *orderedSet[T]) find(match func(T) bool) (none T) {
	for member := range r.all {
		if match(member) {
			return member
		}
	}
	return none
}

func walk[T comparable](element *list.Element, step func(*list.Element) *list.Element, yield func(T) bool) {
	for element != nil {
		next := step(element)
		if !yield(element.Value.(T)) {
			return
		}
		element = next
	}
}
