package link

// Bell wakes one goroutine. Rings that come before it has woken count as one.
type Signal chan struct{}

// NewBell returns a silent bell.
func NewSignal() Signal { return make(Signal, 1) }

// Ring never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}
