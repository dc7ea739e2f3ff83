package loops

import "unsafe"

// Sort orders the first n keys, stably, and their tags with them. It overwrites the spares, which are as long.
func Sort[Key uint32 | uint64](n int32, keys []Key, tags []uint32, spareKeys []Key, spareTags []uint32) {
	// Up to this length, counting digits costs more than moving keys one place at a time.
	const short = 48
	if n <= short {
		insertionSort(keys[:n], tags[:n])
		return
	}
	from, fromTags, to, toTags := keys[:n], tags[:n], spareKeys[:n], spareTags[:n]
	for shift := range uint(unsafe.Sizeof(keys[0])) {
		if dealByByte(8*shift, from, fromTags, to, toTags) {
			from, fromTags, to, toTags = to, toTags, from, fromTags
		}
	}
	if &from[0] != &keys[0] {
		copy(keys, from)
		copy(tags, fromTags)
	}
}

func insertionSort[Key uint32 | uint64](keys []Key, tags []uint32) {
	for i, key := range keys {
		tag := tags[i]
		for ; i > 0 && keys[i-1] > key; i-- {
			keys[i], tags[i] = keys[i-1], tags[i-1]
		}
		keys[i], tags[i] = key, tag
	}
}

// dealByByte sorts by the byte at a shift. It does nothing, and reports false, if that is the same in all keys.
func dealByByte[Key uint32 | uint64](shift uint, from []Key, fromTags []uint32, to []Key, toTags []uint32) bool {
	var next [256]int32
	shift &= 63
	for _, key := range from {
		next[byte(key>>shift)]++
	}
	if int(next[byte(from[0]>>shift)]) == len(from) {
		return false
	}
	var place int32
	for digit, count := range next {
		next[digit], place = place, place+count
	}
	for i, key := range from {
		at := &next[byte(key>>shift)]
		to[*at], toTags[*at] = key, fromTags[i]
		*at++
	}
	return true
}
