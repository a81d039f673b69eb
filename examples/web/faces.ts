// Finds faces in a picture with UltraFace, and draws a box around each.

import { Session, Tensor } from "./plumb.js";

const LEAST_SCORE = 0.7;
const MOST_OVERLAP = 0.3;

/** Left, top, right and bottom, as shares of the picture. */
type Box = number[];

/** Stretched to the model's size, in planes of red, green and blue from -1 to 1. */
function toInput(picture: ImageBitmap, shape: number[]): Tensor {
  const [, , height, width] = shape;
  const pen = Object.assign(document.createElement("canvas"), { width, height }).getContext("2d")!;
  pen.drawImage(picture, 0, 0, width, height);
  const pixels = pen.getImageData(0, 0, width, height).data;
  const area = width * height;
  const data = new Float32Array(3 * area).map((_, i) => (pixels[(i % area) * 4 + Math.floor(i / area)] - 127) / 128);
  return { data, shape };
}

function overlap(a: Box, b: Box): number {
  const area = ([left, top, right, bottom]: Box) => Math.max(right - left, 0) * Math.max(bottom - top, 0);
  const both = area(a.map((side, i) => (i < 2 ? Math.max(side, b[i]) : Math.min(side, b[i]))));
  return both / (area(a) + area(b) - both);
}

function findFaces(session: Session, picture: ImageBitmap): Box[] {
  const results = session.run({ input: toInput(picture, session.inputs[0].shape as number[]) });
  const [scores, boxes] = [results.scores.data, results.boxes.data] as Float32Array[];
  const score = (anchor: number) => scores[2 * anchor + 1];
  const likely = [...Array(scores.length / 2).keys()].filter((anchor) => score(anchor) > LEAST_SCORE);
  const faces: Box[] = [];
  for (const anchor of likely.sort((a, b) => score(b) - score(a))) {
    const box = [...boxes.subarray(4 * anchor, 4 * anchor + 4)];
    if (faces.every((face) => overlap(face, box) < MOST_OVERLAP)) faces.push(box);
  }
  return faces;
}

/** Returns what it found, in words. */
async function show(session: Session, file: Blob): Promise<string> {
  const picture = await createImageBitmap(file);
  const { width, height } = picture;
  const start = performance.now();
  const faces = findFaces(session, picture).map((box) => box.map((side, i) => Math.round(side * (i % 2 ? height : width))));
  const milliseconds = (performance.now() - start).toFixed(0);

  const pen = Object.assign(document.querySelector("canvas")!, { width, height }).getContext("2d")!;
  pen.drawImage(picture, 0, 0);
  Object.assign(pen, { strokeStyle: "lime", lineWidth: Math.max(2, width / 200) });
  for (const [left, top, right, bottom] of faces) pen.strokeRect(left, top, right - left, bottom - top);
  return `Faces found in ${milliseconds} ms: ${faces.map((face) => `[${face}]`).join(" ") || "none"}`;
}

async function loadModel(): Promise<Session> {
  const response = await fetch("faces.plumb");
  if (!response.ok) throw new Error("faces.plumb is missing; README.md says how to make it");
  const threads = crossOriginIsolated ? Math.min(navigator.hardwareConcurrency, 4) : 1;
  return Session.create(await response.arrayBuffer(), { threads });
}

async function tell(words: Promise<string>): Promise<void> {
  document.querySelector("output")!.textContent = await words.catch(String);
}

const model = loadModel();
const chooser = document.querySelector("input")!;
chooser.onchange = () => tell(model.then((session) => (chooser.files?.[0] ? show(session, chooser.files[0]) : "Ready.")));
tell(model.then(() => "Ready."));
