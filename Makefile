# Each target first installs the system packages that it needs; see scripts/need.

VULKAN := glslang-tools spirv-tools mesa-vulkan-drivers vulkan-validationlayers libvulkan-dev
# The tests also start mpirun, fetch kiln from a git repository, and build with the race detector.
TESTING := $(VULKAN) openmpi-bin git gcc libc6-dev
# Modules of their own, whose generated code is not checked in.
NESTED := $(dir $(wildcard bench/*/go.mod))

# The recipe reads IMAGE from the environment, so that any file name works.
IMAGE ?= $(shell go env GOROOT)/src/image/testdata/video-001.png
export IMAGE

.PHONY: help packages demo test vet generate bench dist

help:
	@echo 'make demo      measure and tone-map a photo; IMAGE= names a PNG or JPEG'
	@echo 'make test      run all tests on lavapipe, with the validation layer'
	@echo 'make vet       vet all modules'
	@echo 'make generate  bring the checked-in output up to date'
	@echo 'make bench     check and time the workloads, beside PyTorch and JAX if they are installed'
	@echo 'make dist      build an archive of the command in dist/'

demo:
	@scripts/need $(VULKAN)
	go generate ./examples/photo
	go run ./examples/photo -o out/photo.png "$$IMAGE"

packages:
	@scripts/need $(TESTING)

test: packages
	@devices=$$(go tool kiln devices) && case $$devices in *llvmpipe*) ;; \
		*) echo "The tests need Mesa's lavapipe, and Vulkan lists no llvmpipe device." >&2; exit 1 ;; esac
	KILN_DEVICE=llvmpipe KILN_VALIDATE=1 go test -count=1 ./...
	@$(MAKE) --no-print-directory vet

vet:
	@scripts/need glslang-tools
	go vet ./...
	for module in $(NESTED); do go -C $$module generate ./... && go -C $$module vet ./... || exit; done

generate:
	@scripts/need glslang-tools
	go generate ./...

bench:
	@scripts/need $(VULKAN)
	@if python3 -c 'import sys, jax, torch; sys.exit(not torch.cuda.is_available())' 2>/dev/null; then \
		mkdir -p out && python3 bench/peers.py --json out/peers.json && \
		go run ./gen/internal/benchmark -peers out/peers.json -chart docs/speed.svg; \
	else \
		echo "Timing kiln alone: its peers need an NVIDIA GPU, and python3 with torch and jax."; \
		go run ./gen/internal/benchmark; \
	fi

dist:
	go run ./gen/internal/dist
