import pMap from "p-map";
import { counted, figure } from "../../table/figures.ts";
import { Progress } from "../output.ts";

/** A page may have a megabyte, which the gateway holds several times over. */
export const PARALLEL_OBJECTS = 8;

/** Works on each object, and shows progress in these words. It stops at the first that fails, and names it. */
export async function forEachObject<Item extends { object: string }>(
  items: Item[],
  [verb, noun]: [verb: string, noun: string],
  work: (item: Item) => Promise<void>,
): Promise<void> {
  const progress = new Progress();
  let done = 0;
  const attempt = async (item: Item): Promise<void> => {
    await work(item).catch(({ message }: Error) => {
      throw new Error(`${item.object}: ${message}`);
    });
    progress.show(`${verb} ${figure(++done)} of ${counted(items.length, noun)}`);
  };
  await pMap(items, attempt, { concurrency: PARALLEL_OBJECTS }).finally(() => progress.clear());
}
