// Package shuffle is the engine between map and reduce: bytes in, sorted bytes out.
//
// A map gives its records to a [Collector], which partitions, sorts, combines and spills them, and leaves one
// indexed file in a folder. [Handler] serves such folders over HTTP. A [Reducer] copies one partition from every
// map, merges the segments as they arrive, and yields a [Stream]: keys in byte order, and a key's values in the
// order of their maps and then of their collection, whatever the memory, the codec or the order of arrival.
//
// Each stage has a file. Read collector.go first for the map's side, and reducer.go for the reducer's:
//
//	map      collector → spill → spill_merge → output, which handler serves
//	reducer  event_fetcher → fetch_scheduler → fetcher → merge_manager → inmemory_merger, ondisk_merger → final_merge
//
// A run is a sequence of records in key order, a spill is a file that a map writes from its sort buffer, and a segment
// is one partition of a spill or of a map's output. The fan-in is the most files that one merge reads. A fold is a
// combiner that joins two values into one. All large buffers come from an [Arena], which is the one memory budget.
//
// A Collector, a Reducer and a Stream each belong to one goroutine, except for the Progress methods, which any
// goroutine may call. An Arena serves one Collector or Reducer at a time. A Handler is safe for concurrent use.
package shuffle
