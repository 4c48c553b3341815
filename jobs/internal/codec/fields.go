package codec

import (
	"encoding"
	"encoding/binary"
	"math"
	"reflect"
	"time"

	"github.com/shuffled/shuffled/internal/data/sortkey"
)

type signed interface {
	int | int8 | int16 | int32 | int64
}

type unsigned interface {
	uint | uint8 | uint16 | uint32 | uint64
}

func bindScalar(v reflect.Value, form layout) field {
	switch p := pointerTo(v).(type) {
	case *string:
		return field{
			put: func(w *writer) { w.buf = appendString(w.buf, *p, form) },
			get: func(r *reader) { *p = r.arena.String(r.string(form)) },
		}
	case *[]byte:
		return field{
			put: func(w *writer) { w.buf = appendString(w.buf, *p, form) },
			get: func(r *reader) { *p = r.arena.Bytes(r.string(form)) },
		}
	case *bool:
		return bindBool(p)
	case *int:
		return bindSigned(p, form)
	case *int8:
		return bindSigned(p, form)
	case *int16:
		return bindSigned(p, form)
	case *int32:
		return bindSigned(p, form)
	case *int64:
		return bindSigned(p, form)
	case *uint:
		return bindUnsigned(p, form)
	case *uint8:
		return field{put: func(w *writer) { w.buf = append(w.buf, *p) }, get: func(r *reader) { *p = r.byte() }}
	case *uint16:
		return bindUnsigned(p, form)
	case *uint32:
		return bindUnsigned(p, form)
	case *uint64:
		return bindUnsigned(p, form)
	case *float32:
		return bindFloat(p, form)
	default:
		return bindFloat(p.(*float64), form)
	}
}

func bindBool(p *bool) field {
	return field{
		put: func(w *writer) {
			var b byte
			if *p {
				b = 1
			}
			w.buf = append(w.buf, b)
		},
		get: func(r *reader) { *p = r.byte() != 0 },
	}
}

func bindSigned[I signed](p *I, form layout) field {
	if form.ordered {
		return field{
			put: func(w *writer) { w.uint64(sortkey.Int(int64(*p))) },
			get: func(r *reader) { *p = I(sortkey.DecodeInt(r.uint64())) },
		}
	}
	return field{
		put: func(w *writer) { w.buf = binary.AppendVarint(w.buf, int64(*p)) },
		get: func(r *reader) { *p = I(r.varint()) },
	}
}

func bindUnsigned[U unsigned](p *U, form layout) field {
	if form.ordered {
		return field{put: func(w *writer) { w.uint64(uint64(*p)) }, get: func(r *reader) { *p = U(r.uint64()) }}
	}
	return field{
		put: func(w *writer) { w.buf = binary.AppendUvarint(w.buf, uint64(*p)) },
		get: func(r *reader) { *p = U(r.uvarint()) },
	}
}

func bindFloat[F float32 | float64](p *F, form layout) field {
	if form.ordered {
		return field{
			put: func(w *writer) { w.uint64(sortkey.Float(float64(*p))) },
			get: func(r *reader) { *p = F(sortkey.DecodeFloat(r.uint64())) },
		}
	}
	return field{
		put: func(w *writer) { w.uint64(math.Float64bits(float64(*p))) },
		get: func(r *reader) { *p = F(math.Float64frombits(r.uint64())) },
	}
}

// bindTime keeps a value's offset from UTC, but not a key's: one instant must be one key.
func bindTime(v reflect.Value, form layout) field {
	p := v.Addr().Interface().(*time.Time)
	if form.ordered {
		return field{
			put: func(w *writer) {
				w.uint64(sortkey.Int(p.Unix()))
				w.buf = binary.BigEndian.AppendUint32(w.buf, uint32(p.Nanosecond()))
			},
			get: func(r *reader) { *p = time.Unix(sortkey.DecodeInt(r.uint64()), int64(r.uint32())).UTC() },
		}
	}
	zones := map[int64]*time.Location{0: time.UTC}
	return field{
		put: func(w *writer) {
			_, offset := p.Zone()
			w.buf = binary.AppendVarint(w.buf, p.Unix())
			w.buf = binary.AppendUvarint(w.buf, uint64(p.Nanosecond()))
			w.buf = binary.AppendVarint(w.buf, int64(offset))
		},
		get: func(r *reader) {
			instant, offset := time.Unix(r.varint(), int64(r.uvarint())), r.varint()
			if zones[offset] == nil {
				zones[offset] = time.FixedZone("", int(offset))
			}
			*p = instant.In(zones[offset])
		},
	}
}

// bindOwn encodes a type by its own MarshalBinary or AppendBinary method, and stores the result like a string.
func bindOwn(v reflect.Value, form layout) field {
	var scratch []byte
	var marshal func() ([]byte, error)
	switch p := v.Addr().Interface().(type) {
	case encoding.BinaryAppender:
		marshal = func() ([]byte, error) { return p.AppendBinary(scratch[:0]) }
	case encoding.BinaryMarshaler:
		marshal = p.MarshalBinary
	}
	target := v.Addr().Interface().(encoding.BinaryUnmarshaler)
	return field{
		put: func(w *writer) {
			var err error
			if scratch, err = marshal(); err != nil {
				w.err = err
			}
			w.buf = appendString(w.buf, scratch, form)
		},
		get: func(r *reader) {
			// The method might otherwise reuse memory that an earlier value, which the job has kept, points to.
			v.SetZero()
			if data := r.string(form); r.err == nil {
				r.err = target.UnmarshalBinary(r.arena.Bytes(data))
			}
		},
	}
}
