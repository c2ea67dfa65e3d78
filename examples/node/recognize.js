// Enrolls a part, then streams frames to a Shapestream server and prints what it finds.
//   npm install && node recognize.js 127.0.0.1:7150 PART FRAME...
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const [address, part, ...frames] = process.argv.slice(2);
const proto = fileURLToPath(new URL("../../protos/shapestream.proto", import.meta.url));
const { Shapestream } = grpc.loadPackageDefinition(protoLoader.loadSync(proto, { arrays: true }))
  .shapestream.v1;
const client = new Shapestream(address, grpc.credentials.createInsecure());

const enrolling = client.enroll();
enrolling.end({ items: [{ upload: { name: part, data: readFileSync(part) } }] });
for await (const { enrollments } of enrolling) {
  for (const { id, error } of enrollments) console.log(error ?? `enrolled ${id}`);
}

const stream = client.recognize();
stream.write({ options: { finalOnly: true } });
for (const frame of frames) stream.write({ frame: { encoded: readFileSync(frame) } });
stream.end();
for await (const { frame = 0, objects, error } of stream) {
  const found = objects.map(({ id, pose }) => (id ? `${id} at ${pose.matrix}` : "unknown"));
  console.log(`${frames[frame]}: ${error ?? found.join(", ")}`);
}
client.close();
