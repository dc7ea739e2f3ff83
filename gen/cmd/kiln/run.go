package main

import (
	"errors"
	"flag"
	"strings"

	"github.com/kiln/kiln/gen/internal/data/datafile"
	"github.com/kiln/kiln/gen/internal/data/execute"
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/interp"
)

var runCommand = &command{
	name:     "run",
	summary:  "run a spec on data files, with no Go written",
	operands: "SPEC [NAME=VALUE...]",
	details: "Runs one program and prints the out and state buffers as JSON.\n" +
		"NAME is a buffer, a param or a dynamic dim. VALUE is a number, or a .npy, .csv or .mtx file,\n" +
		"or FILE:TENSOR of a .npz, .safetensors or .gguf file; each may be gzipped. A quantised tensor\n" +
		"fills a buffer of its own type or of floats. Raw elements are read from raw:FILE, from .bin, .raw,\n" +
		"a type's name or no extension, and into bytes from any other file.\n" +
		"Dynamic dims come from the shapes of the inputs.\n" +
		"The device \"reference\" is an interpreter that needs neither Vulkan nor glslang.",
	examples: []string{
		"kiln run -in inputs.json norm.yaml",
		"kiln run -in inputs.json -o results norm.yaml eps=1e-6",
		"kiln run -device reference norm.yaml x=x.npy",
	},
	setup: func(flags *flag.FlagSet) action {
		program := flags.String("program", "", "run program `P`; needed if there are several")
		device, in, opts := deviceFlag(flags), inputFlag(flags), compileFlags(flags)
		dir := flags.String("o", "", "write NAME.npy files to `DIR` instead of printing")

		return func(s *session, operands []string) error {
			path, values, err := specAndValues(operands)
			if err != nil {
				return err
			}
			c, err := s.compile(path, opts)
			if err != nil {
				return err
			}
			programs, err := c.programs(*program)
			if err != nil {
				return err
			}
			if len(programs) != 1 {
				return usagef("%s has %d programs; choose with -program: %s", path, len(programs), strings.Join(programs, ", "))
			}
			loader, err := gather(c.spec, *in, values)
			if err != nil {
				return err
			}
			inputs, err := loader.Inputs()
			if err != nil {
				return err
			}
			return s.runJob(&job{c, programs[0], inputs, append(loader.Paths(), c.sources()...), device(), *dir})
		}
	},
}

// A job is a program with all that it needs to run.
type job struct {
	*compiled
	program string
	inputs  tensor.Inputs
	// paths has the files that the job was read from.
	paths  []string
	device string
	outDir string
}

func (s *session) runJob(j *job) error {
	if j.Plan.Distributed != nil {
		return s.runDistributed(j)
	}
	outputs, err := s.runAlone(j)
	if err != nil {
		return err
	}
	return s.writeOutputs(j, outputs)
}

func (s *session) runAlone(j *job) (_ tensor.Outputs, err error) {
	if j.device == referenceDevice {
		return interp.Run(s.ctx, j.spec, j.program, j.inputs)
	}
	dev, err := openVulkan(j.device)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()
	return execute.Run(s.ctx, dev, j.Plan, j.program, j.inputs)
}

func (s *session) writeOutputs(j *job, outputs tensor.Outputs) error {
	if j.outDir != "" {
		return datafile.WriteNPYFiles(j.outDir, outputs, j.paths)
	}
	return datafile.WriteJSON(s.stdout, outputs)
}
