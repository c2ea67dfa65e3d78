// Where frames come from. A frame is { bytes, image, captured }: the file to send, a bitmap to
// show, and when it was taken. A source calls `onframe` with each, or with null for one it skipped.
// It skips those that come while `wanted()` is false.

import { call, Failure } from "../base/api.js";

const MOST_ENCODING = 2; // one slow frame must not cost the next
const CAMERA_FAULTS = {
  NotAllowedError: "the browser was not allowed to use the camera; allow it in the address bar",
  NotFoundError: "no camera is connected",
  NotReadableError: "the camera cannot be started; another program may be using it",
};

export async function openCamera(deviceId) {
  if (!navigator.mediaDevices) {
    throw new Failure("browsers give the camera only to pages on localhost or HTTPS");
  }
  const which = deviceId ? { deviceId: { exact: deviceId } } : { facingMode: "environment" };
  const wanted = { width: 1280, height: 720, frameRate: 30, ...which };
  const stream = await navigator.mediaDevices.getUserMedia({ video: wanted }).catch((error) => {
    throw new Failure(CAMERA_FAULTS[error.name] ?? `the camera cannot be used (${error.name})`);
  });
  const [track] = stream.getVideoTracks();
  const source = await playing("Camera", { srcObject: stream }, () => track.stop());
  track.onended = () => source.onfault(new Failure("the camera was disconnected"));
  return Object.assign(source, { deviceId: track.getSettings().deviceId });
}

export async function openFile(file) {
  if (!file.type.startsWith("video/")) return openPicture(file);
  const src = URL.createObjectURL(file);
  return playing(file.name, { src }, () => URL.revokeObjectURL(src));
}

/** The file is sent as it is, and shown as the server reads it. */
async function openPicture(file) {
  const shown = await call("POST", "picture", {}, file).catch((failure) => {
    throw new Failure(`cannot open ${file.name}: ${failure.message}`, failure.status);
  });
  const frame = { bytes: await file.arrayBuffer(), image: await createImageBitmap(shown) };
  return { name: file.name, moving: false, frame, play() {}, pause() {}, close() {} };
}

async function playing(name, media, release) {
  const video = Object.assign(document.createElement("video"), { muted: true, playsInline: true });
  try {
    await Object.assign(video, media).play();
  } catch {
    release();
    throw new Failure(
      `this browser cannot play ${name}; \`shapestream recognize\` reads more kinds`,
    );
  }
  const encoder = new Worker(new URL("encoder.js", import.meta.url));
  const source = {
    name,
    moving: true,
    wanted: () => false,
    onframe() {},
    onend() {},
    onfault() {},
    play: () => video.play().catch(() => {}), // a pause may overtake it
    pause: () => video.pause(),
    close() {
      video.pause();
      encoder.terminate();
      release();
    },
  };
  let encoding = 0;
  let presented = null;

  function take(now, { captureTime, presentedFrames }) {
    video.requestVideoFrameCallback(take);
    for (let missed = presentedFrames - (presented ?? presentedFrames); missed > 1; missed--) {
      source.onframe(null);
    }
    presented = presentedFrames;
    if (encoding >= MOST_ENCODING || !source.wanted()) return source.onframe(null);
    try {
      const frame = new VideoFrame(video);
      encoder.postMessage({ frame, captured: captureTime ?? now }, [frame]);
      encoding += 1;
    } catch {
      source.onframe(null); // the video has no frame at this instant
    }
  }

  encoder.onmessage = ({ data }) => {
    encoding -= 1;
    source.onframe(data);
  };
  video.requestVideoFrameCallback(take);
  video.onplay = () => (presented = null);
  video.onended = () => source.onend();
  video.onerror = () => source.onfault(new Failure(`${name} is damaged, and cannot be played on`));
  return source;
}
