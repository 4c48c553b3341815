package attempt

import (
	"errors"
	"fmt"

	"github.com/shuffled/shuffled/internal/data/codec"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

const (
	// minReserve is the least memory that is set aside for reading and writing. It is more than most attempts need, so that
	// they all ask for an arena of the same size, which a worker can then reuse.
	minReserve = 6 << 20
	// freeWindow is how much of the decoders' windows is left to the worker's own overhead.
	freeWindow = 2 << 20
	// planWindows is enough for the tops of files, which is all that most plans read.
	planWindows = 8 << 20
)

// A need is the memory that an attempt cannot do without, besides the shuffle's.
type need struct {
	// buffers is for readers, writers and codecs. Windows is an estimate of what the compressed files that it reads ask for.
	buffers, windows int64
}

// reserve sets memory aside for a need, and returns how much. It leaves at least arena bytes to the shuffle.
func (a *attempt) reserve(need need, arena int64) (int64, error) {
	room := a.request.Memory - arena - need.buffers
	if need.windows > room {
		purpose := "its codecs and buffers"
		if need.windows > need.buffers {
			purpose = fmt.Sprintf("a compressed input's window of %v", spec.Size(need.windows))
		}
		return 0, &spec.Shortage{Need: arena + need.buffers + need.windows, Purpose: purpose}
	}
	// An earlier attempt may have found the estimate too low. If there is memory to spare, a second window fits too, for finding
	// the number of a bad line.
	windows := min(max(need.windows, a.request.Need-arena-need.buffers), room)
	windows += min(windows, (room-windows)/2)
	a.Windows.Limit, a.accounted = windows+freeWindow, arena+need.buffers+windows
	reserve := max(need.buffers+windows, minReserve) + garbageAllowance(a.request.Memory)
	a.reserved.Store(reserve)
	return reserve, nil
}

// sideWindow estimates the window of the step's side splits, by the first of them.
func (a *attempt) sideWindow(step *task.Step) (int64, error) {
	if step.Divide == nil || step.Ranged {
		return 0, nil
	}
	side, err := a.Side(0, 1)
	if len(side) == 0 {
		return 0, err
	}
	return side[0].Split.Window, nil
}

// shortage returns what an attempt that has ended with err asks for, or nil if it did not end for lack of memory.
func (a *attempt) shortage(err error) *spec.Shortage {
	if window, ok := errors.AsType[*codec.BudgetError](err); ok {
		return &spec.Shortage{Need: a.accounted + window.Short, Purpose: "the window of " + window.File}
	}
	short, _ := errors.AsType[*spec.Shortage](err)
	return short
}
