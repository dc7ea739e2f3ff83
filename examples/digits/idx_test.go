package main

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func idx(data string, extents ...uint32) string {
	file := []byte{0, 0, 8, byte(len(extents))}
	for _, extent := range extents {
		file = binary.BigEndian.AppendUint32(file, extent)
	}
	return string(file) + data
}

func gzipped(file string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	w.Write([]byte(file))
	w.Close()
	return packed.String()
}

func encode(s set) (imagesFile, labelsFile string) {
	var pixels, classes []byte
	for _, e := range s {
		pixels, classes = append(pixels, e.pixels[:]...), append(classes, e.label)
	}
	return idx(string(pixels), uint32(len(s)), side, side), idx(string(classes), uint32(len(s)))
}

func save(t *testing.T, name, file string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(file), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

var three = scribbles(rand.New(rand.NewPCG(3, 4)), 3)

func TestFilesGzippedOrNotUnderAnyName(t *testing.T) {
	pictures, classes := encode(three)
	for _, files := range [][2]string{{pictures, gzipped(classes)}, {gzipped(pictures), classes}, {gzipped(pictures[:99]) + gzipped(pictures[99:]), classes}} {
		if got, err := loadSet(save(t, "images.gz", files[0]), save(t, "labels", files[1])); err != nil || !reflect.DeepEqual(got, three) {
			t.Errorf("files that start with %.4q give other examples, or the error %v", files, err)
		}
	}
}

func TestErrorsNameTheFileAndTheCause(t *testing.T) {
	pictures, classes := encode(three)
	damaged := []byte(gzipped(classes))
	damaged[len(damaged)-8]++
	for want, files := range map[string][2]string{
		`first: not an IDX file, nor a gzipped one: it starts with "<!DO"`: {"<!DOCTYPE html>", classes},
		"first: its array has rank 1, and one of images has rank 3":        {classes, pictures},
		"second: its array has rank 3, and one of labels has rank 1":       {pictures, pictures},
		"first: its elements have the IDX type 0x0d":                       {"\x00\x00\x0d" + pictures[3:], classes},
		"first: its images are 32 by 28":                                   {idx("", 3, 32, 28), classes},
		"first: it has no images":                                          {idx("", 0, side, side), classes},
		"first: the file is cut off: it has 2 of its 3 images":             {pictures[:len(pictures)-1], classes},
		"first: the file is cut off: it has 0 of its 4294967295 images":    {idx("", 1<<32-1, side, side), classes},
		"second: the file goes on after its 3 labels":                      {pictures, classes + "\n"},
		"second: gzip: invalid checksum":                                   {pictures, string(damaged)},
		"first has 3 images, but ":                                         {pictures, idx("\x01\x02", 2)},
		"second: label 1 is 10, and the classes are 0 to 9":                {pictures, idx("\x09\x0a\x00", 3)},
	} {
		if _, err := loadSet(save(t, "first", files[0]), save(t, "second", files[1])); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEveryPrefixIsCutOff(t *testing.T) {
	plain, _ := encode(three[:1])
	for _, file := range []string{plain, gzipped(plain)} {
		for n := range len(file) {
			if _, err := images.decode([]byte(file[:n])); err == nil || !strings.Contains(err.Error(), "cut off") {
				t.Fatalf("the first %d bytes of %.4q give the error %v", n, file, err)
			}
		}
	}
}

// What is accepted must be the one plain file of its items, gzipped or not.
func FuzzDecode(f *testing.F) {
	pictures, classes := encode(three[:1])
	for _, file := range []string{pictures, classes, gzipped(pictures), gzipped(classes)} {
		f.Add([]byte(file))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		for _, k := range []kind{images, labels} {
			items, err := k.decode(file)
			if err != nil {
				continue
			}
			plain := file
			if r, err := gzip.NewReader(bytes.NewReader(file)); err == nil {
				if plain, err = io.ReadAll(r); err != nil {
					t.Fatalf("a damaged file passes for %s: %v", k.name, err)
				}
			}
			if count := uint32(int64(len(items)) / k.bytes); string(plain) != idx(string(items), append([]uint32{count}, k.shape...)...) {
				t.Errorf("%q passes for the %s %q", plain, k.name, items)
			}
		}
	})
}
