# `make image` builds the same programs into an image with no daemon.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --locked --workspace --release --bin cudafit-operator --bin cudafit-node-probe

# Not a static image: the probe needs glibc to load the driver's libraries, and libcrypto under confidential computing.
FROM gcr.io/distroless/cc-debian13
COPY --from=build /src/target/release/cudafit-operator /src/target/release/cudafit-node-probe /usr/bin/
USER 65532:65532
CMD ["cudafit-operator"]
